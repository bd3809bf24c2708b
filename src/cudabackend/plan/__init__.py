"""From the configuration and the facts to compile and link steps. Nothing here runs a compiler."""
