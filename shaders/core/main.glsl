// Every shader ends with this. The host folds a count of workgroups into the three axes that the
// device allows, which may leave a few over.

void main() {
    index_t plane = index_t(gl_WorkGroupID.z) * index_t(gl_NumWorkGroups.y);
    index_t row = (plane + index_t(gl_WorkGroupID.y)) * index_t(gl_NumWorkGroups.x);
    index_t group = row + index_t(gl_WorkGroupID.x);
    if (group < p.groups) run(group);
}
