"""`prune`: old run folders go into archives, in a folder or on S3."""
