"""From a model and a question to a joint density, and the answers that need the model."""
