"""Recognition of kernels, the rules that sum and integrate, and their order."""
