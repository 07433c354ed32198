"""The nuclear ball and the spectrahedron, on points that are thin factors."""
