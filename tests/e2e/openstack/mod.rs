//! The openstack target.
