"""PPO, SAC and TD3, and the two drivers that run them.

``protocols``, ``features``, ``moments``, ``network`` and ``actor`` do not import JAX, because a
saved policy runs on them with NumPy alone.
"""
