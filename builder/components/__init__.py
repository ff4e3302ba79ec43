"""Turning a fit into physical components and describing them (sections 4.1, 5.1, 5.2 and 5.4)."""
