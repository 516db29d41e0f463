"""What every other package needs: errors, settings, progress, files, HTTP and compilation."""
