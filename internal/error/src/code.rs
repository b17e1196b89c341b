//! The codes of errors. Scripts match on them, so none is ever renamed or given another kind.

use serde::Serialize;

/// It decides the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ErrorKind {
    Failed,
    Usage,
    Refused,
    Locked,
    Interrupted,
}

impl ErrorKind {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Failed => 1,
            Self::Usage => 2,
            Self::Refused => 4,
            Self::Locked => 5,
            Self::Interrupted => 130,
        }
    }
}

/// As JSON spells it.
impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

macro_rules! codes {
    ($($kind:ident { $($name:ident: $meaning:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
        #[serde(rename_all = "camelCase")]
        pub enum Code {
            $($(#[doc = $meaning] $name,)*)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$($(Self::$name,)*)*];

            pub fn kind(self) -> ErrorKind {
                match self {
                    $($(Self::$name => ErrorKind::$kind,)*)*
                }
            }

            /// Its line in docs/reference/errors.md.
            pub fn meaning(self) -> &'static str {
                match self {
                    $($(Self::$name => $meaning,)*)*
                }
            }
        }
    };
}

codes! {
    Failed {
        EngineMissing: "No usable Terraform or OpenTofu was found.",
        HelmMissing: "The cluster has charts, and no usable Helm was found.",
        EngineFailed: "Terraform or OpenTofu reported an error. `diagnostics` has its own words.",
        DownloadFailed: "An engine or Helm could not be downloaded, or did not match its checksum.",
        CredentialsMissing: "No credentials for the cloud were found.",
        CloudCallFailed: "A call to the cloud's API failed.",
        FileError: "A file or folder could not be read or written.",
        FileDamaged: "A state, a record or another stored file cannot be parsed.",
        SystemError: "This machine lacks something that cctl needs, such as random numbers or a working `ssh`.",
        StateNotSaved: "The engine changed resources and could not store the state. `unsavedState` names its only copy.",
        StackMissing: "The workspace has no cluster, or no identities.",
        StackIncomplete: "The command needs something that an unfinished run has not made yet.",
        NodeUnreachable: "A node does not answer over SSH.",
        SshKeyDenied: "The nodes accept none of your SSH keys.",
        HostKeyMismatch: "The machine at a node's address cannot prove that it is that node.",
        ApiUnavailable: "No control-plane node has a ready API server.",
        NodeCommandFailed: "A command on a node failed.",
        NotReadyInTime: "Nodes or workloads failed, or were not ready within the time limit. `troubles` names them.",
        SettingsRejected: "A node or an add-on did not work with new settings. `troubles` has the cause.",
        ChartFailed: "Helm could not install, upgrade or remove a release. `troubles` names the pods that were not ready.",
        DrainBlocked: "A node could not be drained within the time limit, often because of a disruption budget.",
        KubernetesError: "Another step in Kubernetes failed.",
        GroupTooLarge: "An autoscaler grew a group beyond its new bounds during a roll.",
        RollNotConverging: "A roll keeps finding more to do, because something else changes the nodes.",
        ResourcesLeft: "Resources with the ownership tag could not be removed.",
        PlanTooLarge: "The plan is too large to be saved.",
        NeedsAttention: "Only in `doctor`: something is not as it should be, though commands work.",
    }
    Usage {
        InvalidArguments: "The command's arguments are wrong, or do not fit this cluster.",
        InvalidConfig: "`cctl.yaml` is missing, unreadable or invalid. `problems` has each line.",
        InvalidInput: "A value or a file that the config or a flag names cannot be used.",
        PreflightFailed: "A preflight check found that the run cannot succeed. `findings` has each key.",
        IdentitiesMissing: "The nodes have no identities to run as.",
        InvalidPlanFile: "The file is not a saved plan for this command.",
    }
    Refused {
        NotConfirmed: "The question was declined, or there was no terminal to ask at.",
        Guarded: "The run would destroy something precious or, after the loss of a state, create a resource a second time. `threats` names each address to permit.",
        StalePlan: "The saved plan no longer describes what would happen. `stale` says why.",
        UnapprovedChange: "A later step of the run would do something that the approved plan did not show.",
        DeletionProtected: "The cluster has `deletionProtection`.",
        ImmutableSetting: "A key cannot change on a running cluster.",
        DecisionNeeded: "A security fix or a new add-on would disturb the cluster, and the config must decide first.",
        InvalidVersionChange: "Kubernetes cannot be downgraded, and cannot skip a minor version.",
        InvalidRename: "`renamedFrom` does not fit the groups that the cluster has.",
        QuorumAtRisk: "The plan would leave etcd without a majority.",
        CaExpired: "A CA of the cluster has expired.",
        ClusterExists: "The account has a cluster of this name, of which the workspace knows nothing, or a cluster is in the way of `create --from-snapshot`.",
        RemovalBlocked: "Other people's resources would keep the cloud from deleting the cluster's.",
        WrongCluster: "The state, backup or snapshot belongs to another cluster.",
        WrongAccount: "The credentials are for another account than the cluster's.",
        WrongEngine: "The workspace runs on the other engine.",
        NewerFormat: "A newer cctl wrote this workspace or file.",
        StateConflict: "The state's location holds something else, or the state has moved.",
        OperationUnfinished: "Another operation must be finished first.",
        EditsPending: "`cctl.yaml` has edits that the command would apply along the way.",
        IdentitiesConflict: "The identities are in use, or were made with other values.",
        SnapshotVersion: "The snapshot is of a Kubernetes version that this cluster cannot read.",
        SnapshotUntrusted: "The snapshot has no signature, or is not signed by the cluster with the given fingerprint.",
        FileExists: "The command would overwrite a file or folder.",
    }
    Locked {
        LockHeld: "Another run holds the lock. `holder` names it.",
        LockLost: "Another run took the lock over while this one was asleep or cut off.",
    }
    Interrupted {
        Interrupted: "A signal stopped the run.",
    }
}
