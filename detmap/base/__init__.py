"""What every part needs: errors, threads, memory, progress, tables and output."""
