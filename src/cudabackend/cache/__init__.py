"""Results by what they were made from, and the one test of whether those inputs have changed."""
