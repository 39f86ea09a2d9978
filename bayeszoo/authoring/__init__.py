"""Help with the zoo, the installation and models of one's own."""
