"""A finished blend's arithmetic: frozen parameters, and pure functions of them and of arrays.

Nothing here fits, and nothing imports what does. `equation` is the whole, `serving` takes it from the models'
own outputs, and the other modules are its learners. Parameters are stored by their field names, so renaming
one changes the format.

`export` copies this code, and traces it to ONNX. So it needs only NumPy, never branches on a prediction,
never writes through a view, and takes the number of rows only from a shape, in which a trace has -1.
"""
