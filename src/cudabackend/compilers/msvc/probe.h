/* Included once, to learn the words with which cl names a header in its language. */
