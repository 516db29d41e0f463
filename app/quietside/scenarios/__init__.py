"""What a wall, a building or other traffic would change. Always by the physics engine."""
