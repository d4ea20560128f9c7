# What the requests of the test run into. WEBHOOK and BUNDLE stand for the test's own server.
{apiVersion: v1, kind: Namespace, metadata: {name: limited}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: small, namespace: limited}, spec: {limits: [{type: PersistentVolumeClaim, max: {storage: 1Gi}}]}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: new, namespace: limited}, spec: {hard: {secrets: "1"}}, status: {hard: {secrets: "1"}}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: full, namespace: limited}, spec: {hard: {configmaps: "0"}},
  status: {hard: {configmaps: "0"}, used: {configmaps: "0"}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: restricted, labels: {pod-security.kubernetes.io/enforce: restricted}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: restricted}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: frozen}, immutable: true, data: {a: b}}
---
{apiVersion: v1, kind: Service, metadata: {name: taken}, spec: {type: LoadBalancer, clusterIP: 10.96.0.50,
  externalTrafficPolicy: Local, healthCheckNodePort: 30051, ports: [{port: 80, nodePort: 30050}]}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: rigid}, provisioner: example.com/disk}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: bound},
  spec: {storageClassName: rigid, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}, status: {phase: Bound}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: bound}, roleRef: {kind: ClusterRole, name: view}}
---
{apiVersion: batch/v1, kind: Job, metadata: {name: once}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: old}]}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: set}, spec: {serviceName: old, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: app, image: old}]}}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: crates.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Crate, plural: crates}
  versions:
    - name: v1
      served: true
      storage: false
      schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}}
    - name: v2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer}
                lid: {type: string, default: shut}
                tags: {type: array, items: {type: string}}
                state: {type: string, enum: [mutable, immutable]}
                wood: {type: string, maxLength: 9, x-kubernetes-validations: [{rule: self == oldSelf, message: Value is immutable}]}
                nails: {type: integer, x-kubernetes-validations: [{rule: self == oldSelf}]}
---
{apiVersion: example.com/v1, kind: Crate, metadata: {name: old}, spec: {size: 1}}
---
{apiVersion: example.com/v2, kind: Crate, metadata: {name: built}, spec: {wood: oak, nails: 1}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: barrels.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Barrel, plural: barrels}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "WEBHOOK/down", caBundle: BUNDLE}}}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
---
{apiVersion: example.com/v1, kind: Barrel, metadata: {name: stored}}
---
{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.down.example.com},
  spec: {group: down.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true,
    service: {namespace: default, name: missing}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: test}
webhooks:
  - name: deny.example.com
    clientConfig: {url: "WEBHOOK/deny", caBundle: BUNDLE}
    objectSelector: {matchLabels: {webhook: deny}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: ["*"]}]
    sideEffects: None
    admissionReviewVersions: [v1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: test}
webhooks:
  - name: down.example.com
    clientConfig: {url: "WEBHOOK/down", caBundle: BUNDLE}
    objectSelector: {matchLabels: {webhook: down}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: ["*"]}]
    sideEffects: None
    admissionReviewVersions: [v1]
---
apiVersion: admissionregistration.k8s.io/POLICY
kind: ValidatingAdmissionPolicy
metadata: {name: house-rules}
spec:
  matchConstraints:
    objectSelector: {matchLabels: {policy: deny}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: ["*"]}]
  validations:
    - {expression: "object.metadata.name != 'invalid'", message: data is immutable}
    - {expression: "object.metadata.name != 'forbidden'", reason: Forbidden, message: 'User "a" cannot patch resource "b"'}
---
{apiVersion: admissionregistration.k8s.io/POLICY, kind: ValidatingAdmissionPolicyBinding, metadata: {name: everywhere},
  spec: {policyName: house-rules, validationActions: [Deny]}}
