"""The changes that a person can make to a running gauge. `executor` carries them out, and `history` describes them."""
