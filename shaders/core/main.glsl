// The entry point, appended to every shader. It calls the shader's run() with the linear workgroup
// index.
//
// The host spreads the workgroup count over three axes to fit the device's limits, which may launch
// a few extra. It also splits a long launch into several dispatches, each for the workgroups from
// p.group_range[0] up to p.group_range[1].

#if RECONVERGES
// Core Vulkan promises reconvergence only where the whole workgroup runs the same code.
#extension GL_EXT_subgroup_uniform_control_flow : require
#define MAIN_ATTRIBUTES [[subgroup_uniform_control_flow]]
#else
#define MAIN_ATTRIBUTES
#endif

void main() MAIN_ATTRIBUTES {
#if CHECKS_SUBGROUP
    // This driver cannot be asked for a fixed subgroup size. Report an error if the real size
    // differs from SUBGROUP, since the results would be wrong.
    bool wrong_count = THREADS % SUBGROUP == 0 && gl_NumSubgroups != THREADS / SUBGROUP;
    if (wrong_count || gl_SubgroupSize != SUBGROUP) {
        uint actual_size = wrong_count ? THREADS / gl_NumSubgroups : gl_SubgroupSize;
        report_words(uint(p.wrong_size_code), uvec2(actual_size, 0), uvec2(SUBGROUP, 0));
        return;
    }
#endif
    index_t z_offset = index_t(gl_WorkGroupID.z) * index_t(gl_NumWorkGroups.y);
    index_t yz_offset = (z_offset + index_t(gl_WorkGroupID.y)) * index_t(gl_NumWorkGroups.x);
    index_t group = p.group_range[0] + yz_offset + index_t(gl_WorkGroupID.x);
    if (group < p.group_range[1]) run(group);
}
