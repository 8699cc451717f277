"""Takes each block that repeats in a graph of Dynamo's through AOTAutograd once."""
