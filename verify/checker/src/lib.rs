//! Proves or refutes that one AMDGPU machine function refines another.
