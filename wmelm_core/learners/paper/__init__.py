"""The paper's three procedures: ELM, WM-ELM and RL-ELM."""
