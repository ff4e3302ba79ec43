"""The paper's figures and tables for a model, as one HTML page and as JSON."""
