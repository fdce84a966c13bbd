"""Jobs that outgrow a machine: answers as Parquet that resumes, and work on a cluster."""
