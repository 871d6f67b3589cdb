"""Where work runs and where it is kept: processes, Ray and output folders."""
