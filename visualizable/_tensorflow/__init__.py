"""What the rest needs of TensorFlow: hooks, live objects, Keras, file formats and protos."""
