//! Structs in stored files. A derive macro would add a third to the compile time of build scripts.

/// Has Borsh store a struct as these fields, in this order.
#[macro_export]
macro_rules! stored {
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
