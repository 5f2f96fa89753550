"""The whole product on one machine, with a sample desk that is model-written and model-labelled."""
