//! Instructions as functions of their operands, without a look at what they compute.
//!
//! Control fields go into the function's name. Whatever may be a register is an argument, so that folding an immediate
//! into it, or changing the encoding, gives the same function of the same values.

use gcn_tv_mir::{
    Bank, Effects, Encoding, Opcode, Operand, PhysReg, Reg, RegFile, RegOperand, Role, Traits, ValueType,
};

use super::bits::Bits;
use super::context::{Context, Results};
use super::place::{Kind, Place};
use crate::program::{Class, EventKind, Field, Nature, Signature};

/// An operation with its control fields, and the values that it is applied to.
pub(super) struct Call<'a> {
    cx: Context<'a>,
    pub(super) operation: &'static str,
    pub(super) fields: Vec<Field>,
    pub(super) args: Vec<Bits<'a>>,
    /// As in a [`Signature`].
    pub(super) claims: Vec<Field>,
    registers: Vec<Option<PhysReg>>,
    /// The lanes on which registers are carried, for an event. A core reads them.
    carried_on: Option<Bits<'a>>,
}

impl<'a> Call<'a> {
    pub(super) fn for_core(cx: Context<'a>) -> Self {
        let (fields, args, claims, registers) = Default::default();
        Self { cx, operation: cx.inst.opcode.operation, fields, args, claims, registers, carried_on: None }
    }

    pub(super) fn for_event(cx: Context<'a>, lanes: Bits<'a>) -> Self {
        Self { carried_on: Some(lanes), ..Self::for_core(cx) }
    }

    pub(super) fn named(self, operation: &'static str) -> Self {
        Self { operation, ..self }
    }

    /// The name of a core.
    pub(super) fn name(&self) -> String {
        self.fields.iter().fold(self.operation.into(), |name, field| match field {
            Field::Number(role, value) => format!("{name} {role:?}={value}"),
            other => format!("{name} {other}"),
        })
    }

    /// Makes it an event, on the lanes that it carries its registers on.
    pub(super) fn raise(self, class: Class, kind: EventKind, nature: Nature) -> Results<'a> {
        let Self { cx, operation, fields, args, claims, registers, carried_on } = self;
        let signature = Signature { class, operation, fields, claims, registers };
        cx.event(signature, &args, carried_on.unwrap_or_else(|| cx.active()), kind, nature)
    }

    /// Adds a control field, unless it is 0 as in an encoding that lacks it.
    pub(super) fn field(&mut self, role: Role, value: u64) {
        if value != 0 || role == Role::Other {
            self.fields.push(Field::Number(role, value));
        }
    }

    /// Adds a register whose value must be passed in this very one, if it is physical.
    pub(super) fn bound(&mut self, place: Place) {
        for piece in place.pieces() {
            self.registers.resize(self.args.len(), None);
            self.registers.push(piece.as_physical());
            self.register(piece);
        }
    }

    /// Adds a dword as the value of `register`, wherever it is kept.
    pub(super) fn bound_as(&mut self, register: PhysReg, place: Place) {
        self.registers.resize(self.args.len(), None);
        self.registers.push(Some(register));
        self.register(place);
    }

    /// Adds an operand beyond those of the row. Tests list values to show them, wherever they lie; the ABI and hidden
    /// inputs name their registers.
    fn further(&mut self, place: Place) {
        let opcode = self.cx.inst.opcode;
        let only_shows = matches!(opcode.operation, "S_NOP" | "FAKE_USE") || opcode.is(Traits::ENDS_WAVE);
        if only_shows || self.carried_on.is_none() { self.register(place) } else { self.bound(place) }
    }

    pub(super) fn register(&mut self, place: Place) {
        let cx = self.cx;
        match self.carried_on {
            _ if place.lies_in(PhysReg::SCC) => self.args.push(cx.read(place, 32).bit(0)),
            Some(lanes) => self.args.extend(place.pieces().map(|piece| cx.carry(piece, lanes))),
            None if place.kind == Kind::Boolean => self.args.extend(cx.read(place, cx.wave_size()).split(32)),
            None => self.args.extend(place.pieces().map(|piece| cx.read(piece, piece.halves as u8 * 16))),
        }
    }

    /// Adds the explicit sources and fields whose role is `wanted`.
    pub(super) fn explicit(&mut self, wanted: impl Fn(Role) -> bool) {
        let (cx, opcode) = (self.cx, self.cx.inst.opcode);
        for (index, operand) in cx.inst.operands.iter().enumerate() {
            let spec = opcode.operands.get(index);
            let role = spec.map_or(Role::Other, |spec| spec.role);
            let value_bits = spec.filter(|spec| spec.takes_register()).map(|spec| spec.bits_on(cx.function().target));
            match (operand, value_bits) {
                // Only the bits among the source modifiers are encoded.
                _ if !wanted(role) || matches!(role, Role::OpSel | Role::OpSelHi | Role::NegLo | Role::NegHi) => {}
                (Operand::Reg(reg), _) if reg.is_def() || reg.is_implicit() => {}
                (Operand::Reg(reg), _) if spec.is_none() && opcode.effects.contains(Effects::RETURN) => {
                    self.further(cx.place(reg))
                }
                (Operand::Reg(reg), _) => self.register(cx.place(reg)),
                (_, Some(bits)) if cx.fits_row() => {
                    let width = if spec.is_some_and(|spec| spec.ty == ValueType::F64) || bits == 64 { 64 } else { 32 };
                    self.args.extend(cx.source_dwords(index, bits.div_ceil(32).max(1) as u16, width));
                }
                // Without a row, an immediate may as well be a value as a field.
                (&Operand::Imm(imm), _) if opcode.encoding == Encoding::Unknown => {
                    let fits = i32::try_from(imm).is_ok() || u32::try_from(imm).is_ok();
                    self.args.extend(cx.constant(imm as u64, if fits { 32 } else { 64 }).split(32));
                }
                (&Operand::Imm(imm), _) => self.field(role, imm as u64),
                (Operand::Frame(_), _) => self.args.push(cx.source_at(index, 32)),
                (Operand::Block(_) | Operand::RegMask(_), _) => {}
                _ => self.fields.push(cx.spelled(operand)),
            }
        }
    }

    /// Adds the registers that the opcode reads without naming them, but for EXEC.
    pub(super) fn implied(&mut self) {
        let cx = self.cx;
        for &reg in cx.inst.opcode.implicit_uses {
            match reg {
                PhysReg::EXEC | PhysReg::FLAT_SCR => {}
                PhysReg::MODE => self.args.push(cx.mode_fields()),
                PhysReg::VCC => self.register(cx.implied(cx.function().target.vcc())),
                _ => self.register(cx.implied(reg)),
            }
        }
    }

    fn lists_control(&self) -> bool {
        !self.cx.inst.opcode.effects.intersects(Effects::CALL | Effects::RETURN) && self.operation != "INLINEASM"
            || self.cx.inst.opcode.is(Traits::ENDS_WAVE)
    }

    /// Adds the other registers that the instruction lists as implicit uses, each physical piece once.
    pub(super) fn listed(&mut self) {
        let cx = self.cx;
        let mut seen: Vec<Place> = cx.inst.opcode.implicit_uses.iter().map(|&reg| reg.into()).collect();
        // The lanes and the mode are shown whether or not they are listed.
        seen.extend([PhysReg::EXEC, PhysReg::MODE].map(Place::from).into_iter().filter(|_| !self.lists_control()));
        for operand in cx.inst.regs().filter(|operand| operand.is_implicit() && !operand.is_def()) {
            for piece in cx.place(operand).pieces() {
                if !seen.iter().any(|earlier| earlier.contains(piece)) {
                    seen.extend(piece.as_physical().map(Place::from));
                    self.further(piece);
                }
            }
        }
    }
}

impl<'a> Context<'a> {
    pub(super) fn spelled(self, operand: &Operand) -> Field {
        Field::Text(self.function().show_operand(operand).to_string().into())
    }

    /// Where an operand lies: in its very register if that is physical and `is_named`, and else in some of its class.
    pub(super) fn shape_of(self, operand: &RegOperand, is_named: bool) -> Field {
        let (bank, bits) = match operand.reg {
            Reg::Physical(reg) if is_named || reg.file == RegFile::Special => return Field::Register(reg),
            Reg::Physical(reg) if reg.file == RegFile::Agpr => (Bank::Accumulator, reg.bits()),
            Reg::Physical(reg) => (if reg.is_vector() { Bank::Vector } else { Bank::Scalar }, reg.bits()),
            Reg::Virtual(vreg) => self.function()[vreg].class.map_or((Bank::Scalar, 0), |it| (it.bank(), it.bits())),
            Reg::None => (Bank::Scalar, 0),
        };
        Field::Shape(bank, operand.sub.map_or(bits, |sub| sub.bits()))
    }

    /// Writes results to the operands that are `defined`, and to the registers that the opcode writes without naming them.
    pub(super) fn write_results(self, results: Results<'a>, defined: impl Fn(&RegOperand) -> bool) {
        let vcc = self.function().target.vcc();
        let implied = self.inst.opcode.implicit_defs;
        let is_implied = |operand: &RegOperand| {
            operand.is_implicit()
                && operand.reg.as_physical().is_some_and(|reg| implied.iter().any(|it| it.contains(reg)))
        };
        let listed = self.inst.regs().filter(|operand| operand.is_def() && defined(operand) && !is_implied(operand));
        let listed = listed.map(|operand| (self.destination(operand), operand.is_implicit()));
        let implied = implied.iter().map(|&reg| (if reg == PhysReg::VCC { vcc } else { reg }.into(), true));
        let mut numbers = 0..;
        for (place, is_implicit) in listed.chain(implied) {
            for piece in place.pieces() {
                // Implicit operands have no order, so a physical one is told by its register.
                let index = piece
                    .as_physical()
                    .filter(|_| is_implicit)
                    .map(|reg| (reg.file as u32 + 1) << 16 | u32::from(reg.first));
                let index = index.or_else(|| numbers.next()).unwrap_or_default();
                let is_bit = piece.kind == Kind::Boolean || piece.lies_in(PhysReg::SCC);
                let results = if piece.kind == Kind::Scalar { results.shared() } else { results };
                let width = piece.halves as u8 * 16;
                self.put(piece, results.get(index, if is_bit { 1 } else { width }).resize(width), self.lanes_of(piece));
            }
        }
    }
}

/// Whether an opcode depends on a register that none of its sources names.
pub(super) fn reads_unlisted(opcode: Opcode) -> bool {
    opcode.is(Traits::RELATIVE) || opcode.operation == "V_PK_FMAC_F16"
}

/// An opcode that the table says only computes: lane by lane, or on scalars alone.
pub(super) fn shaped(cx: Context) -> Option<()> {
    let opcode = cx.inst.opcode;
    let steers = opcode.implicit_defs.iter().any(|&reg| reg == PhysReg::EXEC || reg == PhysReg::MODE);
    // Interpolation loads the attributes of the lane's primitive, which no shader stores to.
    let interpolates = opcode.is(Traits::INTERPOLATES);
    let harmless = if interpolates { Effects::EARLY_CLOBBER | Effects::LOADS } else { Effects::EARLY_CLOBBER };
    if !harmless.contains(opcode.effects) || steers || reads_unlisted(opcode) {
        return None;
    }
    let mut call = Call::for_core(cx);
    call.args.extend(interpolates.then(|| cx.lane()));
    call.explicit(|_| true);
    call.implied();
    let writes_scalar = !opcode.implicit_defs.is_empty()
        || (0..opcode.results).any(|index| cx.register_at(index).is_none_or(|place| place.kind != Kind::Vector));
    let lane_wise = opcode.implicit_uses.contains(&PhysReg::EXEC) || call.args.iter().any(|arg| arg.per_lane);
    let reads_mask = opcode.implicit_uses.contains(&PhysReg::VCC)
        || opcode.operands.iter().any(|spec| spec.ty == ValueType::LaneMask);
    if lane_wise && (writes_scalar || reads_mask || cx.has(Role::DppCtrl)) {
        return None;
    }
    cx.write_results(cx.core(&call.name(), &call.args, None, Nature::Unmodelled), |operand| !operand.is_implicit());
    Some(())
}
