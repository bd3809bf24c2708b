"""AMD's hipcc, and the clang behind it."""
