"""Questions about diagrams, and the samplers that draw a diagram for each answer."""
