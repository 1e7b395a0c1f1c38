"""What the volume plugins share: indexes over claims, volumes and drivers."""
