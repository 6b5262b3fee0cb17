# Includes point one way: tools -> api -> driver -> the middle folders -> footprint -> ptx -> ir -> base.

package_group(
    name = "inside",
    packages = [
        "//engine/...",
        "//kernels/...",
        "//tests/...",
    ],
)

# Who may see a middle folder. They cannot see each other.
package_group(
    name = "above",
    packages = [
        "//engine/api",
        "//engine/backend",
        "//engine/driver",
        "//tests/...",
    ],
)
