"""All that is known of each compiler: its flags, passes, dependency files, links and messages.

`invocation` is what the launcher needs of a compiler, and `planning` what a plan needs.
"""
