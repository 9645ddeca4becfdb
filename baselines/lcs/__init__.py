"""A supervised learning classifier system, and two ways to train one in parallel."""
