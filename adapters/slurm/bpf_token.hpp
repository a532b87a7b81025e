// BPF tokens, with which a slurmstepd in a user namespace may load device filters. It opens a BPF
// file system, the extern step outside configures it, and the token is made from the result.
#pragma once

namespace adapter::slurm {

// The descriptors that these return are the caller's.
int open_bpf_filesystem();
void configure_bpf_filesystem(int filesystem);
int create_bpf_token(int filesystem);

} // namespace adapter::slurm
