//! Random legal AMDGPU machine functions.
