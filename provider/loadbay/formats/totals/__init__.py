"""Control totals: what a file says about itself is compared with all of its records, good and bad."""
