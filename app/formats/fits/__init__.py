"""FITS files, streamed: astropy would hold each one whole, and its headers cost more than a small map."""
