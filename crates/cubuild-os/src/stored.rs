//! Types in stored files. A derive macro would add a third to the compile time of build scripts.

/// Has Borsh store a struct as these fields in this order, or an enum as these numbered variants.
#[macro_export]
macro_rules! stored {
    (enum $name:ident { $($number:literal => $variant:ident $({ $($field:ident),* })?),* $(,)? }) => {
        impl borsh::BorshSerialize for $name {
            fn serialize<W: std::io::Write>(&self, writer: &mut W) -> std::io::Result<()> {
                match self {
                    $(Self::$variant $({ $($field),* })? => {
                        writer.write_all(&[$number])?;
                        $($(borsh::BorshSerialize::serialize($field, writer)?;)*)?
                    })*
                }
                Ok(())
            }
        }

        impl borsh::BorshDeserialize for $name {
            fn deserialize_reader<R: std::io::Read>(reader: &mut R) -> std::io::Result<Self> {
                match <u8 as borsh::BorshDeserialize>::deserialize_reader(reader)? {
                    $($number => Ok(Self::$variant $({
                        $($field: borsh::BorshDeserialize::deserialize_reader(reader)?),*
                    })?),)*
                    _ => Err(std::io::ErrorKind::InvalidData.into()),
                }
            }
        }
    };
    ($name:ident { $($field:tt),* }) => {
        impl borsh::BorshSerialize for $name {
            fn serialize<W: std::io::Write>(&self, writer: &mut W) -> std::io::Result<()> {
                $(borsh::BorshSerialize::serialize(&self.$field, writer)?;)*
                Ok(())
            }
        }

        impl borsh::BorshDeserialize for $name {
            fn deserialize_reader<R: std::io::Read>(reader: &mut R) -> std::io::Result<Self> {
                Ok(Self { $($field: borsh::BorshDeserialize::deserialize_reader(reader)?),* })
            }
        }
    };
}
