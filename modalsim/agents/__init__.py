"""The Mesa agents: the environment, one for each modality, and the shared output."""
