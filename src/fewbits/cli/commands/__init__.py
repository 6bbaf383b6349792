"""The commands, a function each. Heavy imports stay inside the functions, so that help is quick."""
