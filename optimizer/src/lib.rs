//! Optimization passes over AMDGPU machine IR.
