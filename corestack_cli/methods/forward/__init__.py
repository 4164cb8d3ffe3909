"""A finished blend's arithmetic: frozen parameters, and pure functions of them and of arrays.

Nothing here fits, and nothing imports what does. `equation` is the whole; the other modules are its learners.
Parameters are stored by their field names, so renaming one changes the format.
"""
