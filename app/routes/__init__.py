"""One module per family of routes. Each plans an answer; `app.serving` carries it out."""
