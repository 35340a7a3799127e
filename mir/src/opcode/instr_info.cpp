// Prints what LLVM's MCInstrInfo says of every AMDGPU opcode, one a line:
//   NAME RESULTS | OPERAND... | IMPLICIT_USE... | IMPLICIT_DEF... | FLAG...
// An operand is CLASS:OPERAND_TYPE:TIED_TO, with `-` for no class.

#include <llvm/Config/llvm-config.h>
#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#if LLVM_VERSION_MAJOR >= 14
#include <llvm/MC/TargetRegistry.h>
#else
#include <llvm/Support/TargetRegistry.h>
#endif

#include <cstdio>

extern "C" void LLVMInitializeAMDGPUTargetInfo();
extern "C" void LLVMInitializeAMDGPUTargetMC();

using namespace llvm;

int main(int argc, char **argv) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTargetMC();
#if LLVM_VERSION_MAJOR >= 22
  Triple triple("amdgcn-amd-amdhsa");
#else
  std::string triple = "amdgcn-amd-amdhsa";
#endif
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  const MCInstrInfo *info = target->createMCInstrInfo();
  const MCRegisterInfo *regs = target->createMCRegInfo(triple);
  [[maybe_unused]] const MCSubtargetInfo *cpu = target->createMCSubtargetInfo(triple, argc > 1 ? argv[1] : "gfx900", "");

  for (unsigned opcode = 0; opcode < info->getNumOpcodes(); ++opcode) {
    const MCInstrDesc &desc = info->get(opcode);
    printf("%s %u |", info->getName(opcode).str().c_str(), desc.getNumDefs());
    unsigned index = 0;
    for (const MCOperandInfo &operand : desc.operands()) {
#if LLVM_VERSION_MAJOR >= 22
      int id = info->getOpRegClassID(operand, cpu->getHwMode(MCSubtargetInfo::HwMode_RegInfo));
#else
      int id = operand.RegClass;
#endif
      printf(" %s:%u:%d", id < 0 ? "-" : regs->getRegClassName(&regs->getRegClass(id)), operand.OperandType,
             desc.getOperandConstraint(index++, MCOI::TIED_TO));
    }
#if LLVM_VERSION_MAJOR >= 16
    auto uses = desc.implicit_uses(), defs = desc.implicit_defs();
#else
    ArrayRef<MCPhysReg> uses(desc.getImplicitUses(), desc.getNumImplicitUses());
    ArrayRef<MCPhysReg> defs(desc.getImplicitDefs(), desc.getNumImplicitDefs());
#endif
    for (ArrayRef<MCPhysReg> list : {uses, defs}) {
      printf(" |");
      for (MCPhysReg reg : list)
        printf(" %s", regs->getName(reg));
    }
    printf(" |");
    const std::pair<bool, const char *> flags[] = {
        {desc.isPseudo(), "pseudo"},
        {desc.mayLoad(), "loads"},
        {desc.mayStore(), "stores"},
        {desc.hasUnmodeledSideEffects(), "effects"},
        {desc.isConvergent(), "convergent"},
        {desc.isTerminator(), "terminator"},
        {desc.isBranch(), "branch"},
        {desc.isBarrier(), "barrier"},
        {desc.isReturn(), "return"},
        {desc.isCall(), "call"},
        {desc.isVariadic(), "variadic"},
        {(desc.TSFlags >> 35 & 1) != 0, "wqm"},
        {(desc.TSFlags >> 36 & 1) != 0, "exact"},
        {desc.getNumOperands() > 0 && desc.getOperandConstraint(0, MCOI::EARLY_CLOBBER) >= 0, "early"},
    };
    for (auto [set, name] : flags)
      if (set)
        printf(" %s", name);
    printf("\n");
  }
}
