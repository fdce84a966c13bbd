"""Video files, cameras and streams, through PyAV."""
