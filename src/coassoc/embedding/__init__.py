"""The unsupervised extreme learning machine (Huang et al. 2014)."""
