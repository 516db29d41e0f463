"""Reading meter logs and recordings as samples of band energies on a local clock."""
