# topoform golden file, format 1: "draws/HighlyAvailable.yaml" from "../topoform.yaml"
# Secret values are masked. Do not edit: run topoform golden --update.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: actions
data:
  ascii: S0hH`\=Et?QX
  assigned: D04ma9Zonmro
  bytes: /s2984ubV1Qk6+2L
  checksum: 7f4de74be5b078ec528bb786a05bd37f8b4a8e916a24722f635839493c3e769b
  condition: rGQGfDSYvgoc
  declared: 53SFqRbmbS6A
  default: T1TBlmCgD3Cw
  dict: '{"first":"qo5JxTdJWpBs","second":"jVCUtTiPkObh","third":"ba94d262-4922-4606-bccd-b1108b081154"}'
  file: |
    user=mlWvRTZxJjtG
    env:
      - name: FIRST
        value: pkrSTaFnLycQ
      - name: SECOND
        value: TsPeaKjZEtdn
  int: "608531"
  key: AngJ1s1bwlVE
  numeric: "964151367336"
  piped: VTlBRFdvb3JocGVE
  shuffle: dkhflbaiecjg
  twice: YVB6YixgPwc4 0oQoiokP82jd
  with: PxTJRCFStBTk
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: calls
data:
  block: FbgygfaRKRJT
  checksum: 9b9949b3859f2a2fd675b479b5cd37ae9fac20f445442e75fdbd855c396dd285
  dict: DNPWjFnHXPCs
  dot: HxpRYNyEXFuO
  file: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: included}
    data:
      key: zBAzubtCpQdV
      helper: cTTUakosHtYo
  list: VyrPNOPNPCqx
  nested: QJwGgeoQmZIJ-cSScBvijAsui
  piped: OfhFoNMfvPxW
  subcharts-file: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: subchart}
    data:
      computed: "KZdq02Ko3YoC"
      nodes: a2dedce4-95e8-4a18-affd-4d399ecdbefe 69596b81-63de-4e10-a320-24ffa01c6cec
      own: "9qWoYfXQM3iu"
      parents-helper: HaUSueGprWKX
  template: bBQHnPqeLvKR
  template-bare: qEHrBHHWRtUA
  template-drawn: ypFzRy.
  template-text: yLNwUiolacNX
  text: kwhggdtGoduq
  tpl: mluHETSpQbBO
  tpl-again: nYNQZhqqDriO
  tpl-lines: |
    first=BPyblAmfhSeY
    second=exevewwlMxeW
    red=ZVFexGEhBeIP
    green=JUqMfDIQyoWS
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: computed
data:
  key: uMDszVeLoTll
  range-a: hRxlao5JlHmI
  range-b: Mql4qqXhBxOy
  template: uNmGnIuHvuCJ
  variable: hi8rDXblzuU0
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: crypto
data:
  aes: jEP3lzbpOzJPy459LJgsUpwfatVHtnOCVb0OxLNoElo=
  bcrypt: $2a$10$BOQUbvWx4EZOBfzsxXs5wyGCQXdx0nwCu3nALJcgtnySEaKYH24aQ
  ca: |
    -----BEGIN CERTIFICATE-----
    MIIBOTCB7KADAgECAhEAo6PWZ3QyW89Js4P8XhIIxjAFBgMrZXAwDTELMAkGA1UE
    AxMCY2EwHhcNMjUwMTAxMDAwMDAwWhcNMjYwMTAxMDAwMDAwWjANMQswCQYDVQQD
    EwJjYTAqMAUGAytlcAMhAPHbdimg2BlAa4DQFLjYVsQE3YAZZhLZ1nYC+9+UUiW4
    o2EwXzAOBgNVHQ8BAf8EBAMCAqQwHQYDVR0lBBYwFAYIKwYBBQUHAwEGCCsGAQUF
    BwMCMA8GA1UdEwEB/wQFMAMBAf8wHQYDVR0OBBYEFOxaVwrBCBNJjOjSZVx2/Pdy
    WOWDMAUGAytlcANBAGdHzr9hKef+cGbRW3HsTLzrxaAXstq5HhONU+LhjVYxuovO
    dnpz/aQ9i70nxxH4zifQ/SXcUKnKkgMzXJYYIQc=
    -----END CERTIFICATE-----
  htpasswd: admin:$2a$10$MMiwcpHGYXvIW8jNuRzH5ic5WAjtwJFxdPAeW8LBX1yCVF8mdKFxK
  htpasswd-given: admin:$2a$10$LzE3vyvRQAm0DduYHOMCJAF64KKpZV2RBTX2KqdDAFZ9Nk16aCjma
  keys: 93ac4064dff48398573eafa439a5d57fce8c12596d4ebd0f8ddcf8f1a510f369
  self-signed: |
    -----BEGIN CERTIFICATE-----
    MIIBGTCBzKADAgECAhEA/5Oktz47RTNtF2qme4PYoDAFBgMrZXAwDjEMMAoGA1UE
    AxMDd2ViMB4XDTI1MDEwMTAwMDAwMFoXDTI2MDEwMTAwMDAwMFowDjEMMAoGA1UE
    AxMDd2ViMCowBQYDK2VwAyEAjygDxpFELP7cOdIaKZgIQJTcnDjzCo03xA8wmxt+
    dgujPzA9MA4GA1UdDwEB/wQEAwIFoDAdBgNVHSUEFjAUBggrBgEFBQcDAQYIKwYB
    BQUHAwIwDAYDVR0TAQH/BAIwADAFBgMrZXADQQB0tqzOJFJVAUqWEVbMGYEu0RZR
    sOZ8h0E9dH43ZlaKh1rActAyBhYzQ3qSAIkYG5WEkc1HfxciYZ/U2ryipdUH
    -----END CERTIFICATE-----
  signed: |
    -----BEGIN CERTIFICATE-----
    MIIBUjCCAQSgAwIBAgIRAIKAu4Ny0vWYhkhBdk+L6towBQYDK2VwMA0xCzAJBgNV
    BAMTAmNhMB4XDTI1MDEwMTAwMDAwMFoXDTI2MDEwMTAwMDAwMFowDjEMMAoGA1UE
    AxMDd2ViMCowBQYDK2VwAyEAiiH50H4ahPI/insuDARgd9EO0j4P2dY50hIIhaRg
    LlyjeDB2MA4GA1UdDwEB/wQEAwIFoDAdBgNVHSUEFjAUBggrBgEFBQcDAQYIKwYB
    BQUHAwIwDAYDVR0TAQH/BAIwADAfBgNVHSMEGDAWgBTsWlcKwQgTSYzo0mVcdvz3
    cljlgzAWBgNVHREEDzANggt3ZWIuZXhhbXBsZTAFBgMrZXADQQDf6J0vF9zzZjW6
    s3EuOfPs2/dytFMmWIMfdp9Tx4DIhazjDgW3cP0a0vHs3EFiTBIN5js1k6wJGcg0
    v+QvmawJ
    -----END CERTIFICATE-----
  with-key: |
    -----BEGIN CERTIFICATE-----
    MIIBODCB66ADAgECAhAp8ZdRfQ+WyNCLHKlIDEOqMAUGAytlcDANMQswCQYDVQQD
    EwJjYTAeFw0yNTAxMDEwMDAwMDBaFw0yNjAxMDEwMDAwMDBaMA0xCzAJBgNVBAMT
    AmNhMCowBQYDK2VwAyEANo/Zdu/ccQOnq5khonc9nRniqwtpTBGSgmJG8bvdD36j
    YTBfMA4GA1UdDwEB/wQEAwICpDAdBgNVHSUEFjAUBggrBgEFBQcDAQYIKwYBBQUH
    AwIwDwYDVR0TAQH/BAUwAwEB/zAdBgNVHQ4EFgQUiZltWW0JJlK+jAiWoMQXRNqk
    TE0wBQYDK2VwA0EAXMbt29u1cV2sIfFTA8SfyQat55FRhR7PoSYjQwC9cF2SSPh8
    oxYXH2ey3xlz4KmYEEnPaqtfMf1imEp0OK/zBA==
    -----END CERTIFICATE-----
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: included
data:
  helper: cTTUakosHtYo
  key: zBAzubtCpQdV
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ranges
data:
  after-block-ann-read: aetaOlyBdfhU
  after-block-ann-write: MEJiNTQJhFLx
  after-block-bob-read: yQqcETTxAtFR
  block-ann-read: yvhTdq.ygDGka.
  block-ann-write: BFicpW.KzvyND.
  block-bob-read: weTrZG.zxTsQr.
  counted-0: URpJFKFOXBbi
  counted-1: fZtCiOQDbQuY
  dot-green: jzwGXGOHcUbd
  dot-red: BuUmjULizoZX
  dots-ann-read: VKjIexExxYYb
  dots-ann-write: ddVZZEAMKRhz
  dots-bob-read: deKSIPLSbaRN
  element-green: fMsWluFPFfTy
  element-red: maWVCebAxdMg
  else: GVMmoyzBxpfs
  include-ann: UNkYKRZRjDIZ
  include-bob: JAKJZMDOncOp
  indexed-ann: zIEjUjAQQTAy
  indexed-bob: PVxdtClQflmc
  inner-else-ann: sKcxxwdnrYKb
  inner-else-bob: ENETbijBHWdC
  keyed-east: zkCDegMJcPEe
  keyed-west: qybHtWjUKcUi
  nested-ann-read: mbPgCZnwOaRh
  nested-ann-write: rbQquMVEWZzA
  nested-bob-read: FwABIoFuBCWY
  over-draws: YLYiPoGRWUcx.CYEBkLxcDNCJ.
  reassigned-GREEN: FVRIgalZWber
  reassigned-RED: pkCvaBneaZRF
  same-variable: tKkRMCQGbbzl
  shadowed-draws-east: rCoITfLHQrmp
  shadowed-draws-west: IAOJDJLDmHFP
  template-ann: IfQXBP.xIYwgc.
  template-bob: xTLnIk.
  tpl-ann: WvFizJchnwwE
  tpl-bob: gTovgTcbjjwY
  unkeyed-1: auXtiKHcddAe
  unkeyed-2: wHCfTmNINPjS
  unnamed-1: raJwkIInpqxW
  unnamed-2: wRZjLoYSgPFi
  variable-else: gxIZypLSPutD
  variable-with-first: chAMwIMDJucQ
  variable-with-second: uSqCrmBqtclk
  with-else-1: HiMkqgHbEbTh
  with-else-2: XvWNhCHdBDMZ
  with-first: XUCwmYhymeoT
  with-second: nttFFzFnEZMf
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: subchart
data:
  computed: KZdq02Ko3YoC
  nodes: a2dedce4-95e8-4a18-affd-4d399ecdbefe 69596b81-63de-4e10-a320-24ffa01c6cec
  own: 9qWoYfXQM3iu
  parents-helper: HaUSueGprWKX
