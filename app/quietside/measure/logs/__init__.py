"""Reading meter logs and recordings as stretches of band energies on a local clock."""
