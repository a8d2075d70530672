"""Plumbing that knows neither TensorFlow nor graphs: errors, files, text, patches and walks."""

import os

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__))
