//! Checks the device code of a compiler's command.

mod device_code;

pub(crate) use device_code::DeviceJob;
