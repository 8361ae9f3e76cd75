"""Many runs at once: sweeps, their files, and the experiments of the paper."""
