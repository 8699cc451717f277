"""What programs and their traces are made of."""
