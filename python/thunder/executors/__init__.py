"""The executors that come with Thunder, each in the module that scripts import it from."""
