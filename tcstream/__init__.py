"""Routes help-desk e-mail at a stated precision."""
