"""The REST service: parameters in, bytes out."""
