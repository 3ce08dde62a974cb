"""What is held out, and the choices that held-out rows decide."""
